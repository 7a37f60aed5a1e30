package scaledobject

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

func objectsDesc() *prometheus.Desc {
	return prometheus.NewDesc("trimtab_scaledobjects",
		"ScaledObjects in this controller's shard, by what it does about them and whether they load.", []string{"role", "valid"}, nil)
}

// Describe implements [prometheus.Collector].
func (c *Controller) Describe(descs chan<- *prometheus.Desc) { descs <- objectsDesc() }

// Collect implements [prometheus.Collector], with a count of the objects. For
// their decisions, give [Controller.Fleet] to package metrics.
func (c *Controller) Collect(out chan<- prometheus.Metric) {
	counts := map[summary]int{}
	c.mu.Lock()
	for _, o := range c.objects {
		counts[o.summary]++
	}
	c.mu.Unlock()
	desc := objectsDesc()
	for _, r := range []role{roleScaling, roleDuplicate, roleDryRun, roleKEDA, roleHPA} {
		for _, valid := range []bool{true, false} {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(counts[summary{r, valid}]), string(r), strconv.FormatBool(valid))
		}
	}
}

// A summary is an object's place in the count.
type summary struct {
	role  role
	valid bool
}
