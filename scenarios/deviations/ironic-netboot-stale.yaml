requirement: nic-replacement
severity: high
effect: The node's boot file keeps the old MAC's name, so a server that boots from the network does
  not start.
affects: Deployed servers that boot from the network, such as diskless ones.
workaround: On the conductor, in pxelinux.cfg under [deploy] http_root, link the new MAC (written with
  dashes) to ../NODE_UUID/config before the server is switched on.
fix: None is released. Ironic must link the boot file again when a port's address changes. The patch
  hil/lab/fixes/ironic-netboot-stale.patch does that.
# For 2024.1 and 2024.2 this was read in the source, and not run.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
reproduce: |
  openstack baremetal node deploy NODE --wait    # with the ipxe boot interface
  openstack baremetal node maintenance set NODE
  openstack baremetal port set PORT --address 02:00:5e:10:00:02
  curl --head HTTP_URL/pxelinux.cfg/02-00-5e-10-00-02    # 404, while the old MAC's is 200
