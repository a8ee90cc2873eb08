- name: Certify the job's Tempest results
  hosts: tempest
  become: true
  roles:
    - mac-update-certify
  post_tasks:
    - name: Fail if Zuul took another branch in place of one that does not exist
      ansible.builtin.assert:
        that: _neutron.checkout == zuul.override_checkout
        fail_msg: The job names {{ zuul.override_checkout }}, but ran on {{ _neutron.checkout }}.
      vars:
        _neutron: "{{ zuul.projects['opendev.org/openstack/neutron'] }}"
      when: zuul.override_checkout is defined
