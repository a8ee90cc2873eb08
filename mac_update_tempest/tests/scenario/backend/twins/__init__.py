"""What the backend's twins read beside the API: the hosts' state, and the wire."""
