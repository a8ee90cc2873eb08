- hosts: all
  gather_facts: false
  tasks:
    - name: Stream the output of commands
      zuul_console:
