"""The Neutron tests by subject. `test_neutron` runs them as one class."""
