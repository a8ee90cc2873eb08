# The tenant's own settings: one node, which is the lab's host, and a base job.

- pipeline: {name: check, manager: independent}
- pipeline: {name: gate, manager: dependent}
- pipeline: {name: periodic-weekly, manager: independent}

- image: {name: lab, type: cloud}
- flavor: {name: lab}
- label: {name: lab, image: lab, flavor: lab}
- section:
    name: lab
    connection: static
    flavors: [{name: lab}]
    # Zuul streams no output from a node at 127.0.0.1, as it does from any other.
    nodes: [{name: 127.0.0.2, label: lab, username: zuul}]
- provider:
    name: lab
    section: lab
    images: [{name: lab, python-path: /usr/bin/python3}]
    labels: [{name: lab, host-key-checking: false}]

- job:
    name: base
    parent: null
    pre-run: playbooks/pre.yaml
    post-run: playbooks/post.yaml
    timeout: 900
