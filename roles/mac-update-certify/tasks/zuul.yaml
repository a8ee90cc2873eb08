- name: Publish the report as an artifact of the build
  zuul_return:
    data:
      zuul:
        artifacts:
          - name: MAC update report
            url: "{{ _mac_update_published }}/report.html"
            metadata:
              type: mac_update_report
