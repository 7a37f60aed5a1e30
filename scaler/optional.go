package scaler

// A Pusher is a [Scaler] that can ask to be polled now.
type Pusher interface {
	// OnPush arranges for wake to be called whenever the reading may have
	// changed in a way that should not wait for the next poll. A push carries
	// no value: the listener answers it by calling Measure.
	//
	// OnPush does not block, is safe for concurrent use, and serves any number
	// of listeners. wake never blocks, and may be called from any goroutine,
	// even before OnPush returns. stop may be called more than once. A push
	// that began before stop returned may still arrive; no later one does.
	//
	// Unlike a panic in Measure, one in OnPush or stop is not recovered.
	OnPush(wake func()) (stop func())
}

// Subscribe registers wake with s, or with the first [Pusher] that s wraps. If
// there is none, wake is never called. stop is never nil.
func Subscribe(s Scaler, wake func()) (stop func()) {
	if p, ok := find[Pusher](s); ok && wake != nil {
		if stop := p.OnPush(wake); stop != nil {
			return stop
		}
	}
	return func() {}
}

// Kind tells apart the scalers that the rules treat differently.
type Kind string

const (
	// KindLoad is the ordinary scaler: its load exists whether or not the
	// workload is running.
	KindLoad Kind = "load"
	// KindSchedule is a calendar: it is active exactly while its window is
	// open, announces each edge in [Reading.NextChange], and costs nothing to
	// poll.
	KindSchedule Kind = "schedule"
	// KindCPU is the replicas' own CPU use in cores, with [Reading.Pods]. It is
	// active above its target, and is not polled at zero replicas.
	KindCPU Kind = "cpu"
	// KindMemory is the replicas' own memory use in bytes, with [Reading.Pods].
	// It is never active, and is not polled at zero replicas.
	KindMemory Kind = "memory"
)

func (k Kind) measuresPods() bool { return k == KindCPU || k == KindMemory }

// A Classifier is a [Scaler] of another kind than [KindLoad].
type Classifier interface {
	// Kind always returns the same answer, and is safe for concurrent use.
	Kind() Kind
}

// KindOf returns the kind of s, or of the first [Classifier] that s wraps. If
// there is none, it returns [KindLoad].
func KindOf(s Scaler) Kind {
	if c, ok := find[Classifier](s); ok {
		return c.Kind()
	}
	return KindLoad
}

// maxWrappers ends the search in a scaler that unwraps to itself.
const maxWrappers = 100

func find[T any](s Scaler) (found T, ok bool) {
	for range maxWrappers {
		if found, ok = s.(T); ok {
			return found, true
		}
		wrapper, wraps := s.(interface{ Unwrap() Scaler })
		if !wraps {
			break
		}
		s = wrapper.Unwrap()
	}
	return found, false
}
