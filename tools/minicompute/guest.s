# The lab's guest: a boot sector that appends to a log on its own disk.
#
# Record N is the sector ALARM + N. A boot finds the last record, and then
# writes the next one about four times a second. Once the disk has taken a
# record, the guest prints its boot's id and its number on the serial port.
#
# Before each write, the last record must still be its own and the next sector
# empty. If not, the disk has another writer: the guest puts its record in the
# sector ALARM, which nothing else writes, and halts.
#
# The BIOS asks virtio for no write cache, so QEMU syncs every write.

	.code16
	# guest.py defines ALARM, RECORDS, MAGIC and TICKS.
	.set OWN, 0x8000	# The record that is being written.
	.set SEEN, 0x8200	# The record that was last read.
	# The fields of a record, 32 bits each, after the magic number.
	.set BOOT, 4
	.set NUMBER, 8
	.set FOUND_BOOT, 12	# These two name the record that the boot found.
	.set FOUND, 16
	.set READ, 0x42
	.set WRITE, 0x43
	.set SERIAL, 0x3f8

	.globl _start
_start:
	xor %ax, %ax
	mov %ax, %ds
	mov %ax, %es
	mov %ax, %ss
	mov $0x7c00, %sp
	sti
	cld
	mov %dl, drive
	mov $OWN, %di
	mov $256, %cx
	rep stosw
	movl $MAGIC, OWN
	rdtsc			# Under emulation its low half is as good as random.
	or $1, %al		# An id of 0 means no boot.
	mov %eax, OWN + BOOT

	# Find the last record's number bit by bit, from the highest.
	mov $RECORDS / 2, %ebp
search:
	mov OWN + FOUND, %eax
	or %ebp, %eax
	call read
	jne 1f
	mov %eax, OWN + FOUND
	mov %eax, OWN + NUMBER
	mov SEEN + BOOT, %eax
	mov %eax, OWN + FOUND_BOOT
1:	shr %ebp
	jnz search

append:
	incl OWN + NUMBER
	mov OWN + NUMBER, %eax
	cmp $RECORDS, %eax
	jae halt
	call read
	je alarm
	call write

	mov OWN + BOOT, %ebx
	mov $' ', %ah
	call print
	mov OWN + NUMBER, %ebx
	mov $'\n', %ah
	call print

	.if TICKS
	mov $TICKS, %cx
1:	hlt
	loop 1b
	.endif

	mov OWN + NUMBER, %eax
	call read
	mov SEEN + BOOT, %eax
	cmp OWN + BOOT, %eax
	je append
alarm:
	xor %eax, %eax
	call write
halt:
	hlt
	jmp halt

# Read record EAX into SEEN. The zero flag says that there is one.
read:
	movw $SEEN, buffer
	mov $READ, %bh
	call transfer
	cmpl $MAGIC, SEEN
	ret

# Write OWN as record EAX.
write:
	movw $OWN, buffer
	mov $WRITE, %bh

# Do the BIOS's disk call BH on record EAX, until it succeeds.
transfer:
	pushal
	add $ALARM, %eax
	mov %eax, sector
	movw $1, count
	mov %bh, %ah
	xor %al, %al
	mov drive, %dl
	mov $packet, %si
	int $0x13
	popal
	jnc 1f
	hlt
	jmp transfer
1:	ret

# Print EBX in hexadecimal, and then the character AH.
print:
	mov $SERIAL, %dx
	mov $8, %cx
1:	rol $4, %ebx
	mov %bl, %al
	and $15, %al
	add $'0', %al
	cmp $'9', %al
	jbe 2f
	add $'a' - '9' - 1, %al
2:	out %al, %dx
	loop 1b
	mov %ah, %al
	out %al, %dx
	ret

drive:	.byte 0
packet:	.word 16
count:	.word 0
buffer:	.word 0, 0
sector:	.quad 0

	# Glance and Nova refuse a boot sector that lists no partition.
	.org 446
	.byte 0x80, 0, 0, 0, 0xda, 0, 0, 0
	.long ALARM, RECORDS
	.org 510
	.word 0xaa55
