- name: Install what the report needs
  ansible.builtin.pip:
    name: "{{ mac_update_packages }}"
    virtualenv: "{{ mac_update_venv }}"
  when: mac_update_packages | length > 0

- name: Make a private folder, since a stream holds Tempest's log and so its passwords
  ansible.builtin.tempfile:
    state: directory
    prefix: mac-update-
  register: _mac_update_work

- name: Certify, and leave nothing behind on the host
  vars:
    _mac_update_last: "{{ _mac_update_work.path }}/results.subunit"
    _mac_update_bundle: "{{ _mac_update_work.path }}/bundle"
  block:
    - name: Export Tempest's last run
      ansible.builtin.shell:
        cmd: "{{ mac_update_venv | quote }}/bin/stestr last --subunit > {{ _mac_update_last | quote }}"
        chdir: "{{ mac_update_tempest_dir }}"
      changed_when: false
      when: mac_update_results | length == 0

    # The verdict is acted on last, so that the report of a failure is published too.
    - name: Judge the results
      ansible.builtin.command:
        argv: >-
          {{ [mac_update_venv ~ '/bin/mac-update', 'certify']
             + (mac_update_results or [_mac_update_last])
             + ['--profile', mac_update_profile, '--out', _mac_update_bundle]
             + mac_update_certify_args | map('string') | list }}
      register: _mac_update_verdict
      changed_when: false
      failed_when: false

    - name: List the bundle
      ansible.builtin.find:
        paths: "{{ _mac_update_bundle }}"
        recurse: true
      register: _mac_update_files

    - name: Copy the bundle to the machine that runs Ansible
      ansible.builtin.fetch:
        src: "{{ item }}"
        dest: "{{ mac_update_report_dir }}/{{ item | relpath(_mac_update_bundle) }}"
        flat: true
      loop: "{{ _mac_update_files.files | map(attribute='path') | list }}"

    # Included, because only Zuul's Ansible has the module in it.
    - name: Tell Zuul about the report
      ansible.builtin.include_tasks: zuul.yaml
      when: zuul is defined and _mac_update_files.matched > 0

    - name: Show the summary
      ansible.builtin.debug:
        msg: >-
          {{ _mac_update_verdict.stdout_lines
             | map('replace', _mac_update_bundle, mac_update_report_dir) | list }}
      when: _mac_update_files.matched > 0

    - name: Fail unless the verdict is a pass
      ansible.builtin.fail:
        msg: >-
          {% if _mac_update_files.matched > 0 -%}
          The verdict on the profile {{ mac_update_profile }} is
          {{ 'INCOMPLETE' if _mac_update_verdict.rc == 3 else 'FAIL' }}.
          See {{ mac_update_report_dir }}/report.html.
          {%- else -%}
          There is no verdict: {{ _mac_update_verdict.stderr or _mac_update_verdict.msg }}
          {%- endif %}
      when: _mac_update_verdict.rc != 0 or _mac_update_files.matched == 0

  always:
    - name: Remove the private folder
      ansible.builtin.file:
        path: "{{ _mac_update_work.path }}"
        state: absent
