"""PAR Brink POS orders as a job. It uses only what `dayroll` exports, as a user's job would."""

from dayroll.brink.binding import Store, bind, bind_all, unbind
from dayroll.brink.job import orders
from dayroll.brink.sales import DaySales, fleet_sales, sales
from dayroll.brink.server import Server
from dayroll.brink.stores_file import read_stores

__all__ = [
    "DaySales",
    "Server",
    "Store",
    "bind",
    "bind_all",
    "fleet_sales",
    "orders",
    "read_stores",
    "sales",
    "unbind",
]
