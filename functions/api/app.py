"""The HTTP API."""

from dayroll.api.handler import Api

handler = Api()
