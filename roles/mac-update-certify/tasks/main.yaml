- name: Make a private folder, since a stream holds Tempest's log and so its passwords
  ansible.builtin.tempfile:
    state: directory
    prefix: mac-update-
  register: _mac_update_work

- name: Certify, and leave nothing behind on the host
  vars:
    _mac_update_last: "{{ _mac_update_work.path }}/results.subunit"
    _mac_update_bundle: "{{ _mac_update_work.path }}/bundle"
    _mac_update_output: "{{ _mac_update_work.path }}/output.txt"
    _mac_update_summary: >-
      {{ _mac_update_said.content | b64decode | replace(_mac_update_bundle, _mac_update_published) }}
    # Zuul publishes its log folder at another address.
    _mac_update_published: >-
      {{ mac_update_report_dir | relpath(zuul.executor.log_root) if zuul is defined
         else mac_update_report_dir }}
  block:
    - name: Export Tempest's last run
      ansible.builtin.shell:
        cmd: "{{ mac_update_venv | quote }}/bin/stestr last --subunit > {{ _mac_update_last | quote }}"
        chdir: "{{ mac_update_tempest_dir }}"
      register: _mac_update_export
      changed_when: false
      failed_when: false
      when: mac_update_results | length == 0

    # The verdict is acted on last, so that the report of a failure is published too. The summary
    # goes to a file, since Zuul would log it at once, with a path that is about to be removed.
    - name: Judge the results
      ansible.builtin.shell:
        cmd: "{{ _argv | map('string') | map('quote') | join(' ') }} > {{ _mac_update_output | quote }} 2>&1"
      vars:
        _argv: >-
          {{ [mac_update_venv ~ '/bin/mac-update', 'certify']
             + (mac_update_results or [_mac_update_last])
             + ['--profile', mac_update_profile, '--out', _mac_update_bundle]
             + mac_update_certify_args }}
      register: _mac_update_verdict
      changed_when: false
      failed_when: false
      when: _mac_update_export is skipped or _mac_update_export.rc | default(1) == 0

    - name: Read the summary
      ansible.builtin.slurp:
        src: "{{ _mac_update_output }}"
      register: _mac_update_said
      when: _mac_update_verdict is not skipped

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

    # Zuul logs the lines of a text, if the module has its short name. Ansible logs a list's items.
    - name: Show the summary
      debug:
        msg: "{{ _mac_update_summary if zuul is defined else _mac_update_summary.splitlines() }}"
      when: _mac_update_files.matched > 0

    - name: Fail unless the verdict is a pass
      ansible.builtin.fail:
        msg: >-
          {% if _mac_update_files.matched > 0 -%}
          The verdict is {{ 'INCOMPLETE' if _mac_update_verdict.rc == 3 else 'FAIL' }}.
          See {{ _mac_update_published }}/report.html.
          {%- elif _mac_update_verdict is skipped -%}
          There is no verdict, since {{ mac_update_tempest_dir }} gave no run:
          {{ _mac_update_export.stderr | default('') or _mac_update_export.msg }}
          {%- else -%}
          There is no verdict: {{ _mac_update_summary }}
          {%- endif %}
      when:
        - _mac_update_files.matched == 0 or _mac_update_verdict.rc != 0
        # In a post-run playbook, this would turn a build's FAILURE into POST_FAILURE.
        - zuul_success | default(true) | bool

  always:
    - name: Remove the private folder
      ansible.builtin.file:
        path: "{{ _mac_update_work.path }}"
        state: absent
