apiVersion: v1
kind: Secret
metadata: {name: n1-bmc, namespace: metal}
data:
  username: b3BlcmF0b3I=
  password: planted-secret
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: n1, namespace: metal}
spec:
  online: true
  bootMACAddress: 02:00:5e:10:00:02
  bmc:
    address: idrac-virtualmedia://192.0.2.1/redfish/v1/Systems/System.Embedded.1
    credentialsName: n1-bmc
    disableCertificateVerification: true
status:
  hardware:
    systemVendor: {serialNumber: "0041377"}
    nics:
      - {name: eno1, mac: "02:00:5e:10:00:01", pciAddress: "0000:3b:00.0"}
      - {name: eno2, mac: "02:00:5e:10:00:02", pciAddress: "0000:3b:00.1", ip: 198.51.100.2}
      - {name: eno2, mac: "02:00:5e:10:00:02", pciAddress: "0000:3b:00.1", ip: "2001:db8::2"}
      - {name: ens5, mac: "02:00:5e:10:00:03", pciAddress: "0000:5e:00.0"}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: n2, namespace: metal}
spec:
  bootMACAddress: 52:54:00:12:30:45
  bmc:
    address: ipmi://192.0.2.2:6231
    credentialsName: n2-bmc
