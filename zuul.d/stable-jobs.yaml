# The release decides which known deviations are tolerated. Quoted, it is not a number.

- job:
    name: mac-update-tempest-ovn-2026-2
    parent: mac-update-tempest-ovn
    override-checkout: stable/2026.2
    vars:
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              release: "2026.2"

- job:
    name: mac-update-tempest-ovn-2026-1
    parent: mac-update-tempest-ovn
    override-checkout: stable/2026.1
    vars:
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              release: "2026.1"

- job:
    name: mac-update-tempest-ovn-2025-2
    parent: mac-update-tempest-ovn
    override-checkout: stable/2025.2
    vars:
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              release: "2025.2"

- job:
    name: mac-update-tempest-ovn-2025-1
    parent: mac-update-tempest-ovn
    override-checkout: unmaintained/2025.1
    vars:
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            mac_update:
              release: "2025.1"
