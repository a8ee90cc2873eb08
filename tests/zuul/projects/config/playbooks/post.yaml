- hosts: localhost
  gather_facts: false
  tasks:
    - name: Publish the logs
      ansible.builtin.command: cp -rL {{ zuul.executor.log_root }} /run/lab/zuul/logs/{{ zuul.build }}
