package programs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Link puts a link to each named program into dir, and returns the environment that they need.
// Unlike Path, the links lead past any script, for where starting a shell each time is too slow.
func Link(ctx context.Context, dir string, names ...string) (environment []string, err error) {
	var libraries, extensions []string
	for _, name := range names {
		program, err := Find(ctx, name)
		if err != nil {
			return nil, err
		}
		if err := os.Symlink(program.executable, filepath.Join(dir, name)); err != nil {
			return nil, err
		}
		for _, directory := range filepath.SplitList(program.libraryPath) {
			if !slices.Contains(libraries, directory) {
				libraries = append(libraries, directory)
				extensions = append(extensions, glob(directory, "xtables")...)
			}
		}
	}
	environment = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	if len(extensions) > 0 {
		environment = append(environment, "XTABLES_LIBDIR="+extensions[0])
	}
	return environment, nil
}
