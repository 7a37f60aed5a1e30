package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trimtab-go/trimtab/manifest"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check manifests",
		Long: `Load the manifests in files and folders together, and list every problem with
its file, line and field. Nothing is dialled.

The exit status is 1 if there is an error. With -o json, the output also has each
valid object's effective configuration, with defaults and without secrets.`,
		Example: "  trimtab validate --strict deploy/\n  helm template . | trimtab validate -",
		Args:    needPaths,
	}
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		result, err := loadManifests(cmd, paths)
		if err != nil {
			return err
		}
		defer result.Close()
		return reportValidation(cmd, result, *output, *strict)
	}
	return cmd
}

func reportValidation(cmd *cobra.Command, result *manifest.Result, output format, strict bool) error {
	report := struct {
		Objects  []*manifest.Object `json:"objects"`
		Problems []manifest.Problem `json:"problems"`
	}{append([]*manifest.Object{}, result.Objects...), append([]manifest.Problem{}, result.Problems...)}
	errs := 0
	for _, p := range report.Problems {
		if p.Severity == manifest.SeverityError {
			errs++
			report.Objects = slices.DeleteFunc(report.Objects, func(o *manifest.Object) bool { return o.Ref == p.Object && o.File == p.File })
		}
	}
	warnings := len(report.Problems) - errs

	out := cmd.OutOrStdout()
	if output == formatJSON {
		if err := printJSON(out, report); err != nil {
			return err
		}
	} else {
		for _, p := range report.Problems {
			fmt.Fprintln(out, p)
		}
		fmt.Fprintf(out, "%s, %s, %s\n", plural(len(report.Objects), "valid object"), plural(errs, "error"), plural(warnings, "warning"))
	}
	switch {
	case errs > 0 || (strict && warnings > 0):
		return errReported
	case len(report.Objects) == 0:
		return failed("found no ScaledObject, HTTPScaledObject or InterceptorRoute to check")
	}
	return nil
}
