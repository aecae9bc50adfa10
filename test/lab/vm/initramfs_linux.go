package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perpod/perpod/test/lab/programs"
)

// initScript is the guest's first process. If a step fails it ends, and so does the guest.
// It keeps the initramfs as its root, because that is where the kernel looks for /sbin/modprobe.
const initScript = `#!/bin/busybox sh
set -e
/bin/busybox mkdir -p /sbin /proc /dev /shared /changes /host
/bin/busybox --install -s /sbin
export PATH=/sbin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
modprobe -a {bootModules}
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /shared
mount -o bind /shared{modules}/kernel /lib/modules/{release}/kernel
# Unlike 9p, an overlay remembers which files do not exist, and programs look for many as they start.
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/shared,upperdir=/changes/upper,workdir=/changes/work overlay /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run

modprobe -a virtio_net {firstModules}
ip link set lo up
ip address add {address}/30 dev eth0
ip link set eth0 up

stty -F /dev/ttyS1 raw
code=0
chroot /host /usr/bin/env {command} </dev/null >/dev/ttyS1 2>&1 || code=$?
echo $code >/dev/ttyS2
poweroff -f
`

func (g *guest) script() (string, error) {
	dir, dirErr := os.Getwd()
	cache, cacheErr := programs.CacheDir()
	words := slices.Concat([]string{
		"--ignore-environment", "--chdir=" + dir, "PATH=" + g.path("bin") + ":/usr/bin:/bin",
		"HOME=/run", "TMPDIR=/run", "PERPOD_CACHE=" + cache, envRelease + "=" + g.kernel.Release,
	}, g.Env, g.Command)
	for i, word := range words {
		words[i] = programs.Quote(word)
	}
	return strings.NewReplacer(
		"{bootModules}", strings.Join(bootModules, " "),
		"{firstModules}", strings.Join(g.Modules, " "),
		"{modules}", programs.Quote(g.kernel.Modules),
		"{release}", g.kernel.Release,
		"{address}", guestAddress,
		"{command}", strings.Join(words, " "),
	).Replace(initScript), errors.Join(dirErr, cacheErr)
}

// writeInitramfs packs busybox, the boot modules and the script.
func (g *guest) writeInitramfs(ctx context.Context) error {
	busybox, busyboxErr := programs.Path(ctx, "busybox")
	script, scriptErr := g.script()
	dependencies, dependenciesErr := os.ReadFile(filepath.Join(g.kernel.Modules, "modules.dep"))
	aliases, aliasesErr := os.ReadFile(filepath.Join(g.kernel.Modules, "modules.alias"))
	if err := errors.Join(busyboxErr, scriptErr, dependenciesErr, aliasesErr); err != nil {
		return err
	}
	root := g.path("root")
	modules := filepath.Join(root, "lib", "modules", g.kernel.Release)
	someDependencies, someAliases := networkIndex(string(dependencies), string(aliases))
	err := errors.Join(
		copyFile(busybox, filepath.Join(root, "bin", "busybox")),
		writeFile(filepath.Join(root, "init"), []byte(script)),
		writeFile(filepath.Join(modules, "modules.dep"), []byte(someDependencies)),
		writeFile(filepath.Join(modules, "modules.alias"), []byte(someAliases)))
	for _, file := range bootFiles(someDependencies) {
		err = errors.Join(err, copyFile(filepath.Join(g.kernel.Modules, file), filepath.Join(modules, file)))
	}
	if err != nil {
		return err
	}
	return pack(ctx, root, g.path("initramfs"))
}

func pack(ctx context.Context, root, archive string) error {
	var names strings.Builder
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(&names, name)
		return err
	})
	if err != nil {
		return err
	}
	cpio := programs.Command(ctx, "busybox", "cpio", "-o", "-H", "newc", "-F", archive)
	cpio.Dir, cpio.Stdin = root, strings.NewReader(names.String())
	_, err = programs.Output(cpio)
	return err
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, content)
}

func writeFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o755)
}
