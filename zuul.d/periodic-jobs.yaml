# The tests of mac-update-tempest itself that are too long for a change to wait for.

- job:
    name: mac-update-tempest-periodic
    parent: mac-update-tempest-tox
    abstract: true
    description: Runs one tox environment as root, with the packages of every kind of lab.
    run: playbooks/tox-as-root.yaml
    timeout: 10800
    vars:
      bindep_profile: test nova debian

- job:
    name: mac-update-tempest-periodic-dataplane
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: dataplane

- job:
    name: mac-update-tempest-periodic-debian
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: debian

- job:
    name: mac-update-tempest-periodic-install
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: install

- job:
    name: mac-update-tempest-periodic-jobs
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: jobs

- job:
    name: mac-update-tempest-periodic-search
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: search

- job:
    name: mac-update-tempest-periodic-shared
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: shared

- job:
    name: mac-update-tempest-periodic-slow
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: slow

- job:
    name: mac-update-tempest-periodic-survival
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: survival

- job:
    name: mac-update-tempest-periodic-zuul
    parent: mac-update-tempest-periodic
    vars:
      tox_envlist: zuul
