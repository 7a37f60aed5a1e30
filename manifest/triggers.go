package manifest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
)

const maxTriggers = 256

// readTriggers fills in o.Triggers and o.Config.Triggers, and returns the place
// of each.
func (l *load) readTriggers(list field, o *Object, hasFormula bool) []field {
	entries := list.list()
	switch {
	case len(entries) > maxTriggers:
		list.errorf("has %d triggers, and the limit is %d: split the object", len(entries), maxTriggers)
		return nil
	case len(entries) == 0 && (!list.present() || list.node.Kind == yaml.SequenceNode):
		list.errorf("needs at least one trigger: add one")
	}
	from := &sources{load: l, target: o.ScaleTarget.Ref}
	specs := make([]*TriggerSpec, len(entries))
	for i, entry := range entries {
		specs[i] = &TriggerSpec{
			Object: o.Ref, ScaleTarget: o.ScaleTarget, UnderFormula: hasFormula,
			entry: entry.mapping(), object: o, sources: from,
		}
	}
	nameTriggers(specs)
	for _, s := range specs {
		o.Config.Triggers = append(o.Config.Triggers, l.buildTrigger(s))
		o.Triggers = append(o.Triggers, Trigger{
			Name: s.Name, Type: s.Type, MetricType: s.MetricType, Line: s.entry.line,
			Settings: s.Metadata.settings, AuthParameters: slices.Sorted(maps.Keys(s.Auth.values)),
		})
	}
	return entries
}

// nameTriggers takes the given names first, so that a made-up one avoids them.
func nameTriggers(specs []*TriggerSpec) {
	names := make([]string, len(specs))
	for i, s := range specs {
		s.Type = s.entry.get("type").required().name("")
		s.Name = s.entry.get("name").name("")
		if first := slices.Index(names, s.Name); s.Name != "" && first >= 0 {
			s.entry.get("name").errorf("%q is also the name of the trigger on line %d: rename one", s.Name, specs[first].entry.line)
		}
		names[i] = s.Name
	}
	for i, s := range specs {
		if s.Name == "" {
			s.Name = freeName(s.Type, names)
			names[i] = s.Name
		}
	}
}

func freeName(base string, taken []string) string {
	name := base
	for n := 2; slices.Contains(taken, name); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

func (l *load) buildTrigger(s *TriggerSpec) scaler.Trigger {
	entry := s.entry
	s.errorsBefore = entry.report.errors
	metricType := entry.get("metricType")
	s.MetricType = scaler.TargetType(metricType.oneOf("", "AverageValue", "Value", "Utilization"))
	cached := entry.get("useCachedMetrics")
	isCached := cached.boolean()
	if s.Interval = s.object.Config.Interval; isCached {
		s.Interval = s.object.Config.IdleInterval
	}
	s.Metadata = readMetadata(s, entry.get("metadata").mapping())
	s.Auth = newParams(s, entry.get("authenticationRef"))
	s.Auth.isAuth = true
	s.resolveAuth()

	build := l.Types[s.Type]
	if build == nil {
		l.unknownType(s)
		return scaler.Trigger{Name: s.Name}
	}
	t := build(s)
	t.Name = s.Name
	s.warnOfUnread()

	kind := scaler.KindOf(t.Scaler)
	switch {
	case measuresPods(t):
		t.Fallback = new(fallback.Policy)
	case s.unresolved != nil:
		t.Scaler = unavailable(s.unresolved)
	case t.Scaler == nil && !s.Failed():
		entry.errorf("the %s type gave no scaler, and no reason: that is a fault of the program, not of the manifest", s.Type)
	}
	if s.MetricType == scaler.TargetUtilization && t.Scaler != nil && !measuresPods(t) {
		metricType.errorf("Utilization is only for cpu and memory: write AverageValue or Value")
	}
	if isCached {
		t.Interval = s.Interval
		if kind != scaler.KindLoad {
			cached.errorf("is not allowed for a %s trigger: remove it", s.Type)
		}
	}
	return t
}

func (l *load) unknownType(s *TriggerSpec) {
	if s.Type == "" {
		return
	}
	known := slices.Sorted(maps.Keys(l.Types))
	fix := didYouMean(s.Type, known)
	switch {
	case len(known) == 0:
		fix = ": the loader has no trigger types; give it a Registry"
	case fix == "":
		fix = ": use one of " + strings.Join(known, ", ") + ", or register a type of your own"
	}
	s.entry.get("type").errorf("unknown or unsupported trigger type %q%s", clip(s.Type, 60), fix)
}

func readMetadata(s *TriggerSpec, m *mapping) *Params {
	p := newParams(s, m.field)
	for _, key := range m.keys {
		switch f := m.peek(key); {
		case !f.present():
		case f.node.Kind == yaml.ScalarNode:
			p.values[key] = &f
		case homeOf(KindScaledObject, key) != "":
			f.unknown(key, nil)
		default:
			f.raw()
			p.failed[key] = true
		}
	}
	return p
}

// warnOfUnread speaks of every key that the trigger's type did not ask for.
func (s *TriggerSpec) warnOfUnread() {
	inMetadata, inAuth := slices.Sorted(maps.Keys(s.Metadata.asked)), slices.Sorted(maps.Keys(s.Auth.asked))
	for _, key := range s.entry.keys {
		switch f := s.entry.peek(key); {
		case slices.Contains(s.entry.known, key):
		case s.Metadata.asked[key]:
			f.warnf("has no effect at this level: it belongs under %s", s.Metadata.whole.path)
		default:
			f.unknown(key, s.entry.known)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Metadata.values)) {
		switch f := s.Metadata.values[key]; {
		case s.Metadata.asked[key]:
		case key == "metricName":
			f.warnf("is an old spelling that has no effect: remove it, and give the trigger a name instead")
		case key == "name":
			f.warnf("has no effect at this level: it belongs under %s, beside type", s.entry.path)
		case s.Auth.asked[key]:
			f.warnf("has no effect at this level: it belongs in a TriggerAuthentication")
		case strings.HasSuffix(key, "FromEnv"):
			f.warnf("has no effect, because a %s trigger does not read this from the environment: use a TriggerAuthentication, or write the value", s.Type)
		default:
			f.unknown(key, inMetadata)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Auth.values)) {
		if s.Auth.asked[key] || s.Failed() {
			continue
		}
		fix := didYouMean(key, inAuth)
		if fix == "" {
			fix = ": remove it, or list its mode in authModes"
		}
		s.Auth.Warnf(key, "is not used by this trigger%s", fix)
	}
}

// shortestScrubbed keeps a value such as "true" from blanking out plain words.
const shortestScrubbed = 8

func (s *TriggerSpec) hide(secret string) {
	if secret = strings.TrimSpace(secret); len(secret) >= shortestScrubbed && secret != s.Type {
		s.secrets = append(s.secrets, &secret)
	}
}

// scrub is a net under a type that quotes a credential by mistake.
func (s *TriggerSpec) scrub(message string) string {
	for _, secret := range s.secrets {
		message = strings.ReplaceAll(message, *secret, hidden)
	}
	return message
}

// cannotResolve reports that the trigger lacks a credential or a variable.
func (s *TriggerSpec) cannotResolve(at field, err error) {
	if s.unresolved == nil {
		s.unresolved = fmt.Errorf("not resolved: %w", err)
	}
	at.report.add(s.sources.load.unresolvedSeverity(), at.line, at.path, err.Error(), err)
}

func (l *load) unresolvedSeverity() Severity {
	if l.AllowUnresolved {
		return SeverityWarning
	}
	return SeverityError
}

func unavailable(err error) scaler.Scaler {
	return scaler.Func(func(context.Context, scaler.Request) (scaler.Reading, error) { return scaler.Reading{}, err })
}
