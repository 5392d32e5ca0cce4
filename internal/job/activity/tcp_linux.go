package activity

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The structs of linux/inet_diag.h.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	diagRequest struct {
		unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	diagMessage struct {
		Family, State, _, _ uint8
		socketID
		_, _, Unsent, _, Inode uint32
	}
)

const (
	diagInfo = 2 // the attribute that holds a tcp_info
	// Sets of TCP states. Data can move in ESTABLISHED, FIN_WAIT1, FIN_WAIT2 and CLOSE_WAIT.
	connected, listening = 1<<1 | 1<<4 | 1<<5 | 1<<8, 1 << 10
)

// A tcpSocket is the kernel's answer about one.
type tcpSocket struct {
	diagMessage
	connection
}

func (s tcpSocket) isIn(states uint32) bool { return 1<<s.State&states != 0 }

// connections asks the kernel as "ss -ti" does, which takes no privilege and sends no packet.
// Only a list of all the machine's sockets gives the address of an inode, so it takes that
// list for a new socket, and from then on asks by the address.
func (p *proc) connections(inodes []uint32) (map[uint32]connection, bool) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	sockets, unknown := map[uint32]tcpSocket{}, map[uint32]bool{}
	for _, inode := range inodes {
		if _, ok := sockets[inode]; ok { // a child has inherited it
			continue
		}
		if s, ok := p.lookUp(fd, inode); ok {
			sockets[inode] = s
		} else {
			unknown[inode] = true
		}
	}
	ok := true
	if len(unknown) > 0 {
		ok = p.list(fd, func(s tcpSocket) {
			if unknown[s.Inode] {
				sockets[s.Inode] = s
			}
		})
	}
	p.sockets = sockets
	byInode := map[uint32]connection{}
	for inode, s := range sockets {
		if s.isIn(connected) {
			byInode[inode] = s.connection
		}
	}
	return byInode, ok
}

func (p *proc) connectionsOpened() (count float64, ok bool) {
	text, _ := p.text("/proc/net/snmp")
	_, rest, _ := strings.Cut(text, "\nTcp:")
	header, values, _ := strings.Cut(rest, "\nTcp:")
	i, fields := slices.Index(strings.Fields(header), "ActiveOpens"), strings.Fields(values)
	if i < 0 || i >= len(fields) {
		return 0, false
	}
	return number(fields[i]), true
}

// lookUp reads a socket whose address is known.
func (p *proc) lookUp(fd int, inode uint32) (s tcpSocket, ok bool) {
	known, isKnown := p.sockets[inode]
	if !isKnown || known.isIn(listening) {
		return known, isKnown
	}
	p.ask(fd, diagRequest{Family: known.Family, ID: known.socketID}, func(found tcpSocket) { s, ok = found, found.Inode == inode })
	return s, ok
}

// list visits all of the machine's sockets.
func (p *proc) list(fd int, visit func(tcpSocket)) bool {
	request := diagRequest{NlMsghdr: unix.NlMsghdr{Flags: unix.NLM_F_DUMP}, Family: unix.AF_INET, States: connected | listening}
	ok := p.ask(fd, request, visit)
	request.Family = unix.AF_INET6
	p.ask(fd, request, visit) // which a kernel may lack
	return ok
}

// ask visits the sockets of a reply, and reports whether it was complete.
func (p *proc) ask(fd int, request diagRequest, visit func(tcpSocket)) bool {
	isDump := request.Flags == unix.NLM_F_DUMP
	request.Len, request.Type, request.Flags = uint32(binary.Size(request)), unix.SOCK_DIAG_BY_FAMILY, request.Flags|unix.NLM_F_REQUEST
	request.Protocol, request.Extensions = unix.IPPROTO_TCP, 1<<(diagInfo-1)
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
			if s, ok := parseSocket(m.Data); ok {
				visit(s)
			}
		}
		if !isDump {
			return true
		}
	}
}

func parseSocket(data []byte) (s tcpSocket, ok bool) {
	var m diagMessage
	n, err := binary.Decode(data, binary.NativeEndian, &m)
	if err != nil {
		return s, false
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
			return tcpSocket{m, connection{
				bytes: float64(info.Bytes_acked + info.Bytes_received), segments: float64(info.Data_segs_in) + float64(info.Data_segs_out),
				isSending: m.Unsent > 0, mayBePeer: m.leadsToOtherHost(),
			}}, true
		}
		data = data[min((size+3)&^3, len(data)):]
	}
	return s, false
}

// leadsToOtherHost leaves out the ports of services that no rank offers.
func (m diagMessage) leadsToOtherHost() bool {
	remote := netip.AddrFrom16(m.Remote).Unmap()
	if m.Family == unix.AF_INET {
		remote = netip.AddrFrom4([4]byte(m.Remote[:4]))
	}
	port := binary.BigEndian.Uint16(m.RemotePort[:])
	const firstFreePort = 1024
	return m.Local != m.Remote && !remote.IsLoopback() && port >= firstFreePort
}
