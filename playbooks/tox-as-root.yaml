# This takes the place of the tox job's run playbook, which gives up sudo. A lab needs root.

- name: Run tox as root
  hosts: all
  become: true
  roles:
    - tox
