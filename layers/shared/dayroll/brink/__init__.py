"""PAR Brink POS orders as a job. It uses only what `dayroll` exports, as a user's job would."""

from dayroll.brink.binding import bind
from dayroll.brink.job import orders
from dayroll.brink.sales import DaySales, sales
from dayroll.brink.server import Server

__all__ = ["DaySales", "Server", "bind", "orders", "sales"]
