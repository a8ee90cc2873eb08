- name: Publish the report as an artifact of the build
  zuul_return:
    data:
      zuul:
        artifacts:
          - name: MAC update report
            url: "{{ mac_update_report_dir | relpath(zuul.executor.log_root) }}/report.html"
            metadata:
              type: mac_update_report
