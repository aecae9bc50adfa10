package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perpod/perpod/test/lab/programs"
)

// bootModules reach the host's files. All other modules are loaded from there when the kernel asks for them.
var bootModules = []string{"virtio_pci", "9pnet_virtio", "9p"}

// initScript is the guest's first process. If a step fails it ends, and so does the guest.
// It keeps the initramfs as its root, because that is where the kernel looks for /sbin/modprobe.
const initScript = `#!/bin/busybox sh
set -e
/bin/busybox mkdir -p /sbin /proc /dev /host
/bin/busybox --install -s /sbin
export PATH=/sbin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
modprobe -a {bootModules}
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -o bind /host{modules} /lib/modules/{release}
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run

modprobe virtio_net
ip link set lo up
ip address add {address}/30 dev eth0
ip link set eth0 up

stty -F /dev/ttyS1 raw
code=0
chroot /host /usr/bin/env {command} </dev/null >/dev/ttyS1 2>&1 || code=$?
echo $code >/dev/ttyS2
poweroff -f
`

func (g guest) script() (string, error) {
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
		"{modules}", programs.Quote(g.kernel.Modules),
		"{release}", g.kernel.Release,
		"{address}", guestAddress,
		"{command}", strings.Join(words, " "),
	).Replace(initScript), errors.Join(dirErr, cacheErr)
}

// writeInitramfs packs busybox, the boot modules and the script.
func (g guest) writeInitramfs(ctx context.Context) error {
	busybox, busyboxErr := programs.Path(ctx, "busybox")
	script, scriptErr := g.script()
	dependencies, dependenciesErr := os.ReadFile(filepath.Join(g.kernel.Modules, "modules.dep"))
	if err := errors.Join(busyboxErr, scriptErr, dependenciesErr); err != nil {
		return err
	}
	root := g.path("root")
	err := errors.Join(copyFile(busybox, filepath.Join(root, "bin", "busybox")), writeFile(filepath.Join(root, "init"), []byte(script)))
	for _, file := range append(moduleFiles(string(dependencies), bootModules), "modules.dep") {
		err = errors.Join(err, copyFile(filepath.Join(g.kernel.Modules, file), filepath.Join(root, "lib", "modules", g.kernel.Release, file)))
	}
	if err != nil {
		return err
	}
	return pack(ctx, root, g.path("initramfs"))
}

// moduleFiles returns the files of the named modules and of all that they need, from the text of a modules.dep.
func moduleFiles(dependencies string, names []string) []string {
	var files []string
	for line := range strings.Lines(dependencies) {
		file, needed, _ := strings.Cut(line, ":")
		name, _, _ := strings.Cut(path.Base(file), ".")
		if slices.Contains(names, name) {
			files = append(append(files, file), strings.Fields(needed)...)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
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
