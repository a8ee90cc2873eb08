summary: The API, and the state inside the backend. The tests need a shell on the cloud's hosts.
parts: [neutron, backend]
features: [hosts]
