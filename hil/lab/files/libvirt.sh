# Run a libvirt daemon in a mount namespace of its own, where it cannot see the host's guests.
# Usage: unshare --mount sh libvirt.sh DAEMON kvm|qemu
set -eu

for folder in lib log cache; do
    mount -t tmpfs lab "/var/$folder"
done
mkdir -p /var/log/libvirt/qemu
# Given the chance it probes KVM, which can hang where nested virtualisation is half there.
if [ "$2" != kvm ] && [ -e /dev/kvm ]; then
    mount --bind /dev/null /dev/kvm
fi
exec "$1"
