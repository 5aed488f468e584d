package codec

import (
	"sync"
	"time"
)

// times is the node of time.Time: seconds, nanoseconds and zone offset.
type times struct{}

func (times) hash(p address) uint64 {
	t := *(*time.Time)(p)
	return extend(mix(uint64(t.Unix())), 1, mix(uint64(t.Nanosecond())))
}

func (times) detach(c column, size, _ int) (int, error) {
	for i := range c.n {
		t := cell[time.Time](c, i)
		_, offset := t.Zone()
		*t = time.Unix(t.Unix(), int64(t.Nanosecond())).In(zone(offset))
	}
	return size, nil
}

func (times) encode(dst []byte, c column) []byte {
	for i := range c.n {
		t := cell[time.Time](c, i)
		_, offset := t.Zone()
		dst = appendVarint(dst, zigzag(t.Unix()))
		dst = appendVarint(dst, uint64(t.Nanosecond()))
		dst = appendVarint(dst, zigzag(int64(offset)))
	}
	return dst
}

func (times) decode(r *reader, c column) error {
	for i := range c.n {
		var parts [3]uint64
		if err := (unsigned[uint64]{}).decode(r, columnOf(parts[:])); err != nil {
			return err
		}
		seconds, nanoseconds, offset := unzigzag(parts[0]), parts[1], unzigzag(parts[2])
		if nanoseconds >= uint64(time.Second) {
			return errInvalid
		}
		*cell[time.Time](c, i) = time.Unix(seconds, int64(nanoseconds)).In(zone(int(offset)))
	}
	return nil
}

// Every zone in use today is a whole number of quarter hours from UTC.
const (
	quarterHour = 15 * 60
	maxQuarters = 14 * 4
)

// commonZones spares an allocation per time, and lets equal times compare ==.
var commonZones = sync.OnceValue(func() []*time.Location {
	zones := make([]*time.Location, 2*maxQuarters+1)
	for i := range zones {
		zones[i] = time.FixedZone("", (i-maxQuarters)*quarterHour)
	}
	return zones
})

// zone returns a location offset seconds east of UTC.
func zone(offset int) *time.Location {
	switch quarters := offset / quarterHour; {
	case offset == 0:
		return time.UTC
	case offset%quarterHour == 0 && -maxQuarters <= quarters && quarters <= maxQuarters:
		return commonZones()[maxQuarters+quarters]
	}
	return time.FixedZone("", offset)
}
