package liveness

import (
	"crypto/hmac"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/perpod/perpod/speaker/internal/link"
)

// docs/speaker.md lays out the frame.
const (
	magic   = "pp"
	version = 1
	// envelopeLength covers the Ethernet header, magic, version, key identifier and length of the body.
	envelopeLength = link.HeaderLength + len(magic) + 1 + len(keyID{}) + 2
	// maxFrameLength fits the smallest MTU that IPv6 allows.
	maxFrameLength = link.HeaderLength + 1280
	// MaxTimeout is the longest timeout that a beat can carry.
	MaxTimeout = math.MaxUint16 * time.Millisecond
)

// flags returns the beat's booleans, from the lowest bit of their byte up.
func (b *Beat) flags() [6]*bool {
	return [...]*bool{&b.Spoke, &b.Offer.Default4, &b.Offer.Default6, &b.Offer.IPv6, &b.Reach.Steers, &b.Stale}
}

// flagSlaveMACs says that the body goes on with a list that the first release did not have.
const flagSlaveMACs = 1 << 6

// seal writes into buffer the frame that carries a beat. The tag covers the Ethernet addresses too.
func seal(buffer []byte, to, from link.MAC, beat *Beat, k *key) []byte {
	frame := link.AppendHeader(buffer[:0], to, from, link.TypeLiveness)
	frame = append(append(frame, magic...), version)
	frame = append(append(frame, k.id[:]...), 0, 0)
	frame = appendBody(frame, beat)
	if macs := beat.Offer.SlaveMACs; len(macs) > 0 && len(frame)+tagLength > maxFrameLength {
		// Peers would drop the frame. It takes every other list to be nearly full, and a very long name.
		shorter := *beat
		shorter.Offer.SlaveMACs = macs[:len(macs)-1]
		return seal(buffer, to, from, &shorter, k)
	}
	binary.BigEndian.PutUint16(frame[envelopeLength-2:], uint16(len(frame)-envelopeLength))
	return append(frame, k.tag(frame)...)
}

// unseal checks a frame and returns its beat. Nothing is parsed before it is authenticated.
func unseal(now time.Time, frame []byte, keys *keyring) (Beat, Drop) {
	if len(frame) > maxFrameLength {
		return Beat{}, DropOversized
	}
	var (
		rest           = cryptobyte.String(frame)
		body           cryptobyte.String
		theirMagic     []byte
		theirVersion   uint8
		theirKey, tail []byte
	)
	if !rest.Skip(link.HeaderLength) || !rest.ReadBytes(&theirMagic, len(magic)) || string(theirMagic) != magic ||
		!rest.ReadUint8(&theirVersion) {
		return Beat{}, DropMalformed
	}
	if theirVersion != version {
		return Beat{}, DropVersion
	}
	if !rest.ReadBytes(&theirKey, len(keyID{})) || !rest.ReadUint16LengthPrefixed(&body) || !rest.ReadBytes(&tail, tagLength) {
		return Beat{}, DropMalformed
	}
	k := keys.find(now, keyID(theirKey))
	if k == nil {
		return Beat{}, DropOtherKey
	}
	if !hmac.Equal(tail, k.tag(frame[:envelopeLength+len(body)])) {
		return Beat{}, DropForged
	}
	beat, ok := parseBody(body)
	if !ok {
		return Beat{}, DropMalformed
	}
	return beat, Accepted
}

// keyOf returns the identifier of the key of a frame that unseal has accepted.
func keyOf(frame []byte) keyID { return keyID(frame[link.HeaderLength+len(magic)+1:]) }

func appendBody(body []byte, beat *Beat) []byte {
	var flags uint8
	for bit, set := range beat.flags() {
		if *set {
			flags |= 1 << bit
		}
	}
	if len(beat.Offer.SlaveMACs) > 0 {
		flags |= flagSlaveMACs
	}
	body = append(body, uint8(beat.State), flags)
	for _, n := range [...]uint64{beat.Session, beat.Sequence, beat.Challenge, beat.Echo} {
		body = binary.BigEndian.AppendUint64(body, n)
	}
	for _, n := range [...]int{int(beat.Timeout.Milliseconds()), beat.Heard, beat.Side} {
		body = binary.BigEndian.AppendUint16(body, uint16(n))
	}
	body = appendText(body, beat.Node)
	body = append(body, uint8(len(beat.Offer.Names)))
	for _, name := range beat.Offer.Names {
		body = appendText(body, name)
	}
	body = append(body, uint8(len(beat.Offer.Addresses)))
	for _, own := range beat.Offer.Addresses {
		body = append(body, uint8(own.Bits()), uint8(own.Addr().BitLen()/8))
		body = append(body, own.Addr().AsSlice()...)
	}
	body = append(body, uint8(len(beat.Reach.Except)))
	for _, node := range beat.Reach.Except {
		body = binary.BigEndian.AppendUint32(body, node)
	}
	if flags&flagSlaveMACs != 0 {
		body = append(body, uint8(len(beat.Offer.SlaveMACs)))
		for _, mac := range beat.Offer.SlaveMACs {
			body = append(body, mac[:]...)
		}
	}
	return body
}

func appendText(body []byte, text string) []byte {
	return append(append(body, uint8(len(text))), text...)
}

// parseBody ignores unknown flags and whatever follows the last field, which leaves room to add to version 1.
func parseBody(body cryptobyte.String) (beat Beat, ok bool) {
	var (
		state, flags         uint8
		timeout, heard, side uint16
	)
	ok = body.ReadUint8(&state) && State(state) <= Draining && body.ReadUint8(&flags) &&
		body.ReadUint64(&beat.Session) && body.ReadUint64(&beat.Sequence) &&
		body.ReadUint64(&beat.Challenge) && body.ReadUint64(&beat.Echo) &&
		body.ReadUint16(&timeout) && timeout > 0 && body.ReadUint16(&heard) && body.ReadUint16(&side) &&
		readText(&body, &beat.Node) &&
		readList(&body, &beat.Offer.Names, link.MaxNames, readText) &&
		readList(&body, &beat.Offer.Addresses, link.MaxAddresses, readPrefix) &&
		readList(&body, &beat.Reach.Except, maxExceptions, (*cryptobyte.String).ReadUint32) && slices.IsSorted(beat.Reach.Except) &&
		(flags&flagSlaveMACs == 0 || readList(&body, &beat.Offer.SlaveMACs, link.MaxSlaveMACs, readMAC))
	beat.State, beat.Timeout = State(state), time.Duration(timeout)*time.Millisecond
	beat.Heard, beat.Side = int(heard), int(side)
	for bit, set := range beat.flags() {
		*set = flags&(1<<bit) != 0
	}
	return beat, ok
}

func readList[T any](body *cryptobyte.String, list *[]T, limit int, read func(*cryptobyte.String, *T) bool) bool {
	var count uint8
	if !body.ReadUint8(&count) || int(count) > limit {
		return false
	}
	if count > 0 {
		*list = make([]T, count)
	}
	for i := range *list {
		if !read(body, &(*list)[i]) {
			return false
		}
	}
	return true
}

func readText(body *cryptobyte.String, text *string) bool {
	var field cryptobyte.String
	ok := body.ReadUint8LengthPrefixed(&field)
	*text = string(field)
	return ok && len(field) > 0
}

func readMAC(body *cryptobyte.String, mac *link.MAC) bool { return body.CopyBytes(mac[:]) }

func readPrefix(body *cryptobyte.String, prefix *netip.Prefix) bool {
	var bits uint8
	var field cryptobyte.String
	ok := body.ReadUint8(&bits) && body.ReadUint8LengthPrefixed(&field)
	address, _ := netip.AddrFromSlice(field)
	*prefix = netip.PrefixFrom(address, int(bits))
	return ok && prefix.IsValid()
}
