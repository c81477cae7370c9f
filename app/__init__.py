"""The service: storage, HTTP, importing, jobs and the command line."""
