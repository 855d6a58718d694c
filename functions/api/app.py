"""The HTTP API."""

from dayroll import Api

handler = Api()
