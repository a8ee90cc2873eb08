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
    periodic-weekly:
      jobs:
        - mac-update-tempest-periodic-dataplane
        - mac-update-tempest-periodic-debian
        - mac-update-tempest-periodic-install
        - mac-update-tempest-periodic-jobs
        - mac-update-tempest-periodic-search
        - mac-update-tempest-periodic-shared
        - mac-update-tempest-periodic-slow
        - mac-update-tempest-periodic-survival
        - mac-update-tempest-periodic-zuul
