package refcount_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/refcount"
)

func TestValueLivesAsLongAsItsUsers(t *testing.T) {
	var m refcount.Map[string, int]
	var made, disposed int
	create := func() (int, func()) {
		made++
		return made, func() { disposed++ }
	}
	first, releaseFirst := m.Acquire("a", create)
	second, releaseSecond := m.Acquire("a", create)
	other, _ := m.Acquire("b", create)
	assert.Equal(t, []int{1, 1, 2}, []int{first, second, other})

	releaseFirst()
	releaseFirst()
	assert.Zero(t, disposed, "a repeated release must not count for another user")
	releaseSecond()
	assert.Equal(t, 1, disposed)

	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			value, release := m.Acquire("a", create)
			defer release()
			assert.Greater(t, value, 2, "a disposed value came back")
		})
	}
	wg.Wait()
	assert.Equal(t, made-1, disposed)
}
