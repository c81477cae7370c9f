"""A typed client, sync and async, for the DeepCF recommendation service."""

from deepcf_client.clients import AsyncClient, Client
from deepcf_client.errors import APIError, DeepCFError, NoAnswerError
from deepcf_client.schemas import Event, Filters, Item, ItemList

__all__ = [
    "APIError",
    "AsyncClient",
    "Client",
    "DeepCFError",
    "Event",
    "Filters",
    "Item",
    "ItemList",
    "NoAnswerError",
]
