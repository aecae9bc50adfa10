package upgrade

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/perpod/perpod/hack/build"
)

// The easy way to quiet a compatibility test is to edit its fixture, as a search and replace over the checkout would.
func TestFixturesAreThoseOfTheirCommit(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release build.Source) {
		fresh := t.TempDir()
		require.NoError(t, WriteStaticFixtures(t.Context(), release, fresh))
		dir, err := FixtureDir()
		require.NoError(t, err)
		want, got := readTree(t, fresh), readTree(t, filepath.Join(dir, string(release)))
		assert.Len(t, got, len(want)+1, "stored.yaml is the only other file")
		for path, content := range want {
			assert.Equal(t, content, got[path], path)
		}
	})
}

// readTree returns the content of each file under a directory.
func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}
