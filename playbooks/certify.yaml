- name: Certify Tempest's last run
  hosts: tempest
  become: true
  roles:
    - mac-update-certify
