package activity

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The structs of linux/inet_diag.h.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		_                     [3]uint32
	}
	diagRequest struct {
		unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		_                               socketID
	}
	diagMessage struct {
		Family uint8
		_      [3]uint8
		socketID
		_, _, Unsent, _, Inode uint32
	}
)

const (
	diagInfo = 2 // the attribute that holds a tcp_info
	// The states in which data can move: ESTABLISHED, FIN_WAIT1, FIN_WAIT2 and CLOSE_WAIT.
	connected = 1<<1 | 1<<4 | 1<<5 | 1<<8
)

// connections asks the kernel as "ss -ti" does, which takes no privilege and sends no packet.
func (p *proc) connections() (map[uint32]connection, bool) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	all := map[uint32]connection{}
	ok := p.dump(fd, unix.AF_INET, all)
	p.dump(fd, unix.AF_INET6, all) // which a kernel may lack
	return all, ok
}

func (p *proc) dump(fd int, family uint8, into map[uint32]connection) bool {
	request := diagRequest{Family: family, Protocol: unix.IPPROTO_TCP, Extensions: 1 << (diagInfo - 1), States: connected}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	data, _ := binary.Append(nil, binary.NativeEndian, request) // it fails only for a type of no fixed size
	if unix.Sendto(fd, data, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return false
	}
	const maxReply = 32 << 10
	p.buffer = slices.Grow(p.buffer[:0], maxReply)[:maxReply]
	for {
		n, err := unix.Read(fd, p.buffer)
		if err != nil {
			return false
		}
		messages, err := syscall.ParseNetlinkMessage(p.buffer[:n])
		if err != nil || len(messages) == 0 {
			return false
		}
		for _, m := range messages {
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return m.Header.Type == unix.NLMSG_DONE && !slices.ContainsFunc(m.Data, func(b byte) bool { return b != 0 })
			}
			if inode, c, ok := parseConnection(m.Data); ok {
				into[inode] = c
			}
		}
	}
}

func parseConnection(data []byte) (inode uint32, c connection, ok bool) {
	var m diagMessage
	n, err := binary.Decode(data, binary.NativeEndian, &m)
	if err != nil {
		return 0, c, false
	}
	for data = data[n:]; len(data) >= unix.SizeofRtAttr; {
		size, kind := int(binary.NativeEndian.Uint16(data)), binary.NativeEndian.Uint16(data[2:])
		if size < unix.SizeofRtAttr || size > len(data) {
			break
		}
		if kind == diagInfo {
			var info unix.TCPInfo
			// The struct has padding, which package binary does not know of. An older kernel's is shorter.
			copy(unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info)), data[unix.SizeofRtAttr:size])
			return m.Inode, connection{
				bytes: float64(info.Bytes_acked + info.Bytes_received), segments: float64(info.Data_segs_in) + float64(info.Data_segs_out),
				isSending: m.Unsent > 0, mayBePeer: m.mayBePeer(),
			}, true
		}
		data = data[min((size+3)&^3, len(data)):]
	}
	return 0, c, false
}

func (m diagMessage) mayBePeer() bool {
	remote := netip.AddrFrom16(m.Remote).Unmap()
	if m.Family == unix.AF_INET {
		remote = netip.AddrFrom4([4]byte(m.Remote[:4]))
	}
	port := binary.BigEndian.Uint16(m.RemotePort[:])
	const firstFreePort = 1024 // below it lie the web, and other services that no rank offers
	return m.Local != m.Remote && !remote.IsLoopback() && port >= firstFreePort
}
