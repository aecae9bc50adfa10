package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Files returns what an empty image needs to run the named programs: each under /bin, their shared
// libraries under /lib, and the loader. Keys are paths in the image, and values paths on this machine.
func Files(ctx context.Context, names ...string) (map[string]string, error) {
	files := map[string]string{}
	for _, name := range names {
		program, err := Find(ctx, name)
		if err != nil {
			return nil, err
		}
		files["/bin/"+name] = program.executable
		if static(ctx, program.executable) {
			continue
		}
		ldd := exec.CommandContext(ctx, "ldd", program.executable)
		ldd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+program.libraryPath)
		if err := addLibraries(files, ldd); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// addLibraries runs ldd, and adds the libraries and the loader that it lists.
func addLibraries(files map[string]string, ldd *exec.Cmd) error {
	listing, err := Output(ldd)
	if err != nil {
		return err
	}
	for line := range strings.Lines(listing) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), " (0x")
		library, path, resolved := strings.Cut(line, " => ")
		switch {
		case resolved && !filepath.IsAbs(path):
			return fmt.Errorf("%s: %s", ldd, line)
		case resolved:
			files["/lib/"+filepath.Base(library)] = path
		case filepath.IsAbs(library):
			files[library] = library
		}
	}
	return nil
}
