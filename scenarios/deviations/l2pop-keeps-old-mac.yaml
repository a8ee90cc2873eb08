requirement: l2pop
severity: low
effect: If a port that was up fails to bind again on the same host, and then gets a new MAC, the other
  hosts keep their forwarding entry for the old one, and answer ARP with it until the port is up.
affects: Clouds with ML2/OVS and l2population, after a binding has failed.
workaround: Bring the port up once more with its old MAC, and unbind it before the update.
fix: None is released. l2pop must remove the entries of a port that has lost its binding. The patch
  hil/lab/fixes/l2pop-keeps-old-mac.patch does that.
# It was run on 2026.2. For the others it was read in the source.
releases: ['2024.1', '2024.2', '2025.1', '2025.2', '2026.1', '2026.2']
backends: [ovs, ovs-dvr]
reproduce: |
  openstack network create net
  openstack subnet create --network net --subnet-range 10.60.0.0/24 subnet    # DHCP is on this host
  port=$(openstack port create --network net --host lab2 --device-owner compute:nova \
      --mac-address 02:00:5e:10:00:01 -f value -c id port)    # lab2 is another host
  /run/lab/bin/on-lab2 ovs-vsctl add-port br-int nic -- set interface nic type=internal \
      external_ids:iface-id=$port external_ids:attached-mac=02:00:5e:10:00:01
  timeout 60 sh -c 'until ovs-ofctl -O OpenFlow13 dump-flows br-tun | grep 5e:10:00:01; \
      do sleep 1; done'
  openstack port set port --binding-profile '{"allocation": {"a": "b"}}'    # the binding fails
  openstack port set port --mac-address 02:00:5e:10:00:02
  sleep 10; ovs-ofctl -O OpenFlow13 dump-flows br-tun | grep 5e:10:00    # dl_dst=02:00:5e:10:00:01
