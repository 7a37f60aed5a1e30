package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trimtab-go/trimtab/internal/yamlfiles"
	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/all"
)

const stdinPath, stdinName = "-", "<stdin>"

// loadManifests loads files, folders and "-" together. Its error is for a path
// that cannot be read; the caller closes the result.
//
// Secrets are seldom kept beside manifests, so one that is missing is only a
// warning, and its trigger reads unknown.
func loadManifests(cmd *cobra.Command, paths []string) (*manifest.Result, error) {
	paths, err := expand(paths)
	if err != nil {
		return nil, err
	}
	files := make([]manifest.File, len(paths))
	for i, path := range paths {
		files[i] = manifest.File{Name: stdinName, Content: cmd.InOrStdin()}
		if path != stdinPath {
			file := &lazyFile{path: path}
			defer file.close()
			files[i] = manifest.File{Name: path, Content: file}
		}
	}

	loader := manifest.Loader{Types: all.Types(all.Options{}), AllowUnresolved: true}
	result := loader.Load(cmd.Context(), files...)
	for i := range result.Problems {
		p := &result.Problems[i]
		if unreadable, ok := errors.AsType[*fs.PathError](p.Err); ok && p.Line == 0 {
			return nil, errors.Join(unreadable, result.Close())
		}
		// A source of credentials that is not supported will not turn up later.
		if p.Err != nil && !errors.Is(p.Err, manifest.ErrNotFound) {
			p.Severity = manifest.SeverityError
		}
	}
	return result, nil
}

// expand replaces each folder with its files, and names no file twice.
func expand(paths []string) (files []string, err error) {
	for _, path := range paths {
		found := []string{path}
		if info, err := os.Stat(path); path != stdinPath && err == nil && info.IsDir() {
			if found, err = yamlfiles.Below(path); err != nil {
				return nil, err
			}
		}
		for _, file := range found {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// A lazyFile is open only while it is read, since a folder may hold more files
// than a process may have open.
type lazyFile struct {
	path string
	file *os.File
	err  error
}

func (f *lazyFile) Read(p []byte) (n int, err error) {
	if f.file == nil && f.err == nil {
		f.file, f.err = os.Open(f.path)
	}
	if f.err != nil {
		return 0, f.err
	}
	if n, f.err = f.file.Read(p); f.err != nil {
		f.close()
	}
	return n, f.err
}

func (f *lazyFile) close() {
	if f.file != nil {
		_ = f.file.Close() // it was only read
		f.file = nil
	}
}
