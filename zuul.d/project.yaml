- project:
    check:
      jobs:
        - mac-update-tempest-tox
        - mac-update-tempest-ovn
        - mac-update-tempest-ovs-dvr
        - mac-update-tempest-ironic
        - mac-update-tempest-ovn-2026-2
        - mac-update-tempest-ovn-2026-1
        - mac-update-tempest-ovn-2025-2
        - mac-update-tempest-ovn-2025-1
    gate:
      jobs:
        - mac-update-tempest-tox
        - mac-update-tempest-ovn
        - mac-update-tempest-ironic
