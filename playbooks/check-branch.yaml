- name: Fail if Zuul took another branch in place of one that does not exist
  hosts: localhost
  gather_facts: false
  vars:
    _branched: ^opendev\.org/openstack/(devstack|ironic|neutron|nova|requirements)$
    _strays: >-
      {{ zuul.projects | dict2items | selectattr('key', 'match', _branched)
         | rejectattr('value.checkout', 'eq', zuul.override_checkout) | list }}
  tasks:
    - name: Fail on another branch
      when: zuul.override_checkout is defined and _strays | length > 0
      block:
        - name: Tell Zuul not to try again, as it does after other failures before the run
          zuul_return:
            data:
              zuul:
                retry: false

        - name: Name both branches
          ansible.builtin.fail:
            msg: >-
              The job names {{ zuul.override_checkout }}, but Zuul checked out
              {% for project in _strays -%}
              {{ project.value.checkout }} of {{ project.key }}{{ '.' if loop.last else ', ' }}
              {%- endfor %}
