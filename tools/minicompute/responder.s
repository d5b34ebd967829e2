# A boot sector that makes the guest answer ARP and ping, and then starts
# guest.s from the next sector.
#
# On each tick of the timer it takes one frame from a legacy virtio card, and
# sends the answer from the same buffer. It answers for any address, and leaves
# it to Neutron's port security to let only the port's own through.

	.code16
	.set HOME, 0x600	# It moves here, to make room for guest.s.
	.set TICK, 0x1c * 4	# The BIOS calls this vector 18 times a second.
	# The card's registers.
	.set QUEUE_PAGE, 8
	.set QUEUE_SELECT, 14
	.set NOTIFY, 16
	.set STATUS, 18
	.set MAC, 20
	# Its queues of 256 descriptors, of which only the first is used.
	.set RECEIVE, 0x9000
	.set SEND, 0xc000
	.set OFFERED, 0x1002	# The indexes of a queue's two rings.
	.set USED, 0x2002
	.set BUFFER, 0xf000
	.set FRAME, BUFFER + 10	# After virtio's header.
	.set PACKET, FRAME + 14

	.macro register offset
	mov card, %dx
	add $\offset, %dx
	.endm

	.globl _start
_start:
	xor %ax, %ax
	mov %ax, %ds
	mov %ax, %es
	mov %ax, %ss
	mov $0x7c00, %sp
	cld
	mov %sp, %si
	mov $HOME, %di
	mov $256, %cx
	rep movsw
	ljmp $0, $moved
moved:
	push %dx		# The boot drive.
	mov $RECEIVE, %di
	mov $(BUFFER - RECEIVE) / 2, %cx
	rep stosw

	mov $0xb102, %ax	# Find the card,
	mov $0x1000, %cx
	mov $0x1af4, %dx
	xor %si, %si
	int $0x1a
	jc chain
	mov $0xb109, %ax	# and its registers.
	mov $0x10, %di
	int $0x1a
	and $~3, %cl
	mov %cx, card
	mov $0xb10c, %ax	# Let it reach memory, but not interrupt.
	mov $4, %di
	mov $0x407, %cx
	int $0x1a

	xor %bx, %bx
	mov $RECEIVE, %si
	call add_queue
	inc %bx
	mov $SEND, %si
	call add_queue
	movw $2048, RECEIVE + 8
	movb $2, RECEIVE + 12	# The card may write to the buffer.
	register STATUS
	mov $7, %al		# The driver is ready.
	out %al, %dx
	call listen
	movl $tick, TICK

chain:
	pop %dx
	mov $0x42, %ah
	mov $next_sector, %si
	int $0x13
	ljmp $0, $0x7c00

# Give the card queue BX, at SI.
add_queue:
	movw $BUFFER, (%si)
	register QUEUE_SELECT
	mov %bx, %ax
	out %ax, %dx
	register QUEUE_PAGE
	movzwl %si, %eax
	shr $12, %ax
	out %eax, %dx
	ret

listen:
	incw RECEIVE + OFFERED
	xor %ax, %ax
notify:
	register NOTIFY
	out %ax, %dx
	ret

tick:
	pusha
	push %ds
	push %es
	xor %ax, %ax
	mov %ax, %ds
	mov %ax, %es
	cld
	mov RECEIVE + USED, %ax
	cmp RECEIVE + OFFERED, %ax
	jne 1f
	call answer
	call listen
1:	pop %es
	pop %ds
	popa
	iret

answer:
	mov FRAME + 12, %ax
	cmp $0x0608, %ax
	je arp
	cmp $0x0008, %ax
	jne ignore
	cmpb $1, PACKET + 9	# ICMP,
	jne ignore
	cmpb $8, PACKET + 20	# and an echo request.
	jne ignore
	movb $0, PACKET + 20
	addw $8, PACKET + 22	# The checksum makes up for the new type.
	adcw $0, PACKET + 22
	mov $PACKET + 12, %si
	mov $4, %bx
	call swap
	jmp reply
arp:
	cmpb $1, PACKET + 7	# A request.
	jne ignore
	incb PACKET + 7
	mov $PACKET + 8, %si
	mov $10, %bx
	call swap
	mov $PACKET + 8, %di
	call put_mac
reply:
	mov $FRAME, %si
	mov $6, %bx
	call swap
	mov %si, %di
	call put_mac

	movzbw RECEIVE + USED, %bx	# Send as many bytes as came.
	dec %bl
	shl $3, %bx
	mov RECEIVE + USED + 6(%bx), %ax
	mov %ax, SEND + 8
	incw SEND + OFFERED
	mov $1, %ax
	call notify
1:	mov SEND + USED, %ax
	cmp SEND + OFFERED, %ax
	jne 1b
ignore:
	ret

# Exchange the BX bytes at SI with those after them, where SI ends.
swap:
	mov %bx, %cx
1:	mov (%si), %al
	xchg %al, (%bx, %si)
	mov %al, (%si)
	inc %si
	loop 1b
	ret

# Write the card's address at DI.
put_mac:
	register MAC
	mov $6, %cx
1:	insb
	inc %dx
	loop 1b
	ret

card:	.word 0
next_sector:
	.word 16, 1, 0x7c00, 0
	.quad 1

	# The same partition as in guest.s.
	.org 446
	.byte 0x80, 0, 0, 0, 0xda, 0, 0, 0
	.long ALARM, RECORDS
	.org 510
	.word 0xaa55
