# Runs as root at each boot. It sets the guest up once, and then keeps a shell on each port.
set -e
if [ ! -e /kit/set-up ]; then
    chmod 1777 /kit
    useradd --create-home --shell /bin/bash alice
    useradd --create-home --shell /bin/bash bob
    # So that only Lanes' own guards keep Bob out.
    chmod 755 /home/alice
    install /kit/scripted-agent /usr/local/bin
    systemctl mask --quiet --now apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
        e2scrub_all.timer e2scrub_reap.service fstrim.timer getty-static.service
    runuser -u alice -- sh -ec '
        cd /home/alice
        mkdir -p .local .config/lanes plain
        tar -xzf /kit/lanes-*.tar.gz --strip-components=1 -C .local
        cp /kit/config.toml .config/lanes'
    sync
    touch /kit/set-up
fi
udevadm settle
for port in /dev/virtio-ports/*; do
    bash <>"$port" >&0 2>&0 &
done
wait
