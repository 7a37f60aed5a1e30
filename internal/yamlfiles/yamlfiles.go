// Package yamlfiles finds the YAML and JSON files in a folder.
package yamlfiles

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// Below returns the .yaml, .yml and .json files at any depth below dir, in
// lexical order, without hidden files and folders.
func Below(dir string) (files []string, err error) {
	// The separator makes WalkDir follow a dir that is a link.
	dir += string(filepath.Separator)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != dir && strings.HasPrefix(filepath.Base(path), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, path)
		}
		return nil
	})
	return files, err
}
