- hosts: all
  roles:
    - orchestrate-devstack
    - run-tempest
