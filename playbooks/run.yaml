# This takes the place of devstack-tempest's run playbook. The verdict is part of the run, because
# only there does it make a build FAILURE or SUCCESS.

- name: Check that the job's waivers can take effect
  hosts: tempest
  gather_facts: false
  tasks:
    - name: Fail if Zuul watches the output for failed tests
      ansible.builtin.assert:
        that: lookup('env', 'ZUUL_JOB_FAILURE_OUTPUT') in ['', '[]']
        fail_msg: >-
          A job with waivers needs `failure-output: !override []`. Otherwise Zuul fails the build
          as soon as Tempest prints a failed test, even a waived one.
      when: "'--waivers' in mac_update_certify_args | default([]) | join(' ')"

- name: Set up the cloud
  hosts: all
  roles:
    - orchestrate-devstack

- name: Run Tempest and certify its results
  hosts: tempest
  roles:
    - setup-tempest-run-dir
    - setup-tempest-data-dir
    - acl-devstack-files
  tasks:
    - name: Run Tempest, and go on to the report if it fails
      block:
        - name: Run Tempest
          ansible.builtin.include_role:
            name: run-tempest
      rescue:
        - name: Remember the failure
          ansible.builtin.set_fact:
            _tempest_failed: true

    - name: Certify
      ansible.builtin.include_role:
        name: mac-update-certify
        public: true
        apply:
          become: true

    # The verdict says nothing of other plugins' tests, or of a runner that broke.
    - name: Let a failure of Tempest stand unless waivers explain all of it
      when: _tempest_failed is defined
      block:
        - name: List the failed tests
          ansible.builtin.command:
            argv: ["{{ mac_update_venv }}/bin/stestr", failing, --list]
            chdir: "{{ mac_update_tempest_dir }}"
          become: true
          register: _failing
          changed_when: false
          failed_when: false

        - name: Fail unless each is waived
          ansible.builtin.assert:
            that: _failed | length > 0 and _failed is subset(_waived)
            fail_msg: >-
              Tempest failed, and no waiver covers
              {{ _failed | difference(_waived) | join(', ') or 'its error' }}.
          vars:
            _failed: >-
              {{ _failing.stdout_lines
                 | map('regex_replace', '^mac_update_tempest[.]tests[.]|\[.*', '') | list }}
            _waived: >-
              {{ (lookup('file', mac_update_report_dir ~ '/record.json') | from_json).results
                 | selectattr('status', 'eq', 'waived') | map(attribute='name') | list }}
