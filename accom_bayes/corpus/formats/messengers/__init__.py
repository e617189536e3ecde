"""Chats as messaging apps export them."""
