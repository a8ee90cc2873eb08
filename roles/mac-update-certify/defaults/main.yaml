# The profile to certify, as `mac-update certify --profile` takes it.
mac_update_profile: api

# Where Tempest ran, and the virtual environment that holds it and this plugin, with the
# plugin's report extra.
mac_update_tempest_dir: "{{ devstack_base_dir | default('/opt/stack') }}/tempest"
mac_update_venv: "{{ mac_update_tempest_dir }}/.tox/tempest"

# Subunit files on the host. With none, the last run in mac_update_tempest_dir is certified.
mac_update_results: []

# Further arguments of `mac-update certify`, such as [--waivers, /path/on/the/host.yaml].
mac_update_certify_args: []

# A new folder on the machine that runs Ansible, to which the bundle is copied.
mac_update_report_dir: "{{ zuul.executor.log_root if zuul is defined else playbook_dir }}/mac-update"
