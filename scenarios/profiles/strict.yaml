summary: The API, with no known deviation tolerated.
parts: [neutron]
strict: true
