"""What the API and its clients agree on."""

#: In Keystone's catalog.
SERVICE_TYPE = "availability"
#: The one microversion so far.
VERSION = "1.0"
MAX_PAGE = 1000
