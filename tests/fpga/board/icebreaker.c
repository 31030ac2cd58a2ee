// Stands in for libftdi under the real openFPGALoader: an FT2232H wired to an iCE40 and its flash.
// FLASH names the flash's file. BOARD may hold "sram" (its jumpers let the FPGA take a bitstream
// directly), "dead" (CDONE never rises) and "protected" (the flash cannot be written).
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SELECT = 0x10, CDONE = 0x40, CRESET = 0x80, FLASH_BYTES = 1 << 20, QUEUE = 1 << 20 };
enum { PROGRAM = 0x02, READ = 0x03, STATUS = 0x05, ENABLE = 0x06, IDENTIFY = 0x9f };
enum { ERASE_4K = 0x20, ERASE_64K = 0xd8 };

static uint8_t *flash, pins = 0xff, command, writable, passive;
static uint32_t position, address;
static uint8_t requests[QUEUE], answers[QUEUE];
static int requested, answered;

static int is(const char *kind) { return strstr(getenv("BOARD"), kind) != NULL; }

static uint8_t exchange(uint8_t byte) {
    if (pins & SELECT) return 0xff;
    uint32_t n = position++;
    if (n == 0) return command = byte, address = 0, 0xff;
    if (command == STATUS) return writable << 1 | (is("protected") ? 0x1c : 0);
    if (command == IDENTIFY) return n < 4 ? (uint8_t)"\xef\x40\x18"[n - 1] : 0;
    if (n < 4) return address = address << 8 | byte, 0xff;
    uint8_t *stored = &flash[address++ % FLASH_BYTES];
    if (command == PROGRAM && writable) *stored &= byte;
    return command == READ ? *stored : 0xff;
}

static void set_pins(uint8_t now) {
    // An iCE40 that leaves reset while it is selected waits for a bitstream.
    if (now & ~pins & CRESET) passive = !(now & SELECT);
    if (now & ~pins & SELECT && position) {
        int erased = command == ERASE_4K ? 1 << 12 : command == ERASE_64K ? 1 << 16 : 0;
        if (erased && writable) memset(flash + address, 0xff, erased);
        if (erased || command == PROGRAM) writable = 0;
        if (command == ENABLE) writable = !is("protected");
        position = 0;
    }
    pins = now;
}

// Carries out one MPSSE command if all of it has come, and gives its length.
static int carry_out(const uint8_t *at, int available) {
    int length = at[0] < 0x81 || at[0] == 0x82 || at[0] == 0x86 ? 3 : 1;
    if (available < length) return 0;
    if (at[0] == 0x80) set_pins(at[1]);
    if (at[0] == 0x81 || at[0] == 0x83)
        answers[answered++] = is("dead") || (passive && !is("sram")) ? 0 : CDONE;
    if (at[0] >= 0x80) return length;
    int count = at[1] + 256 * at[2] + 1, writes = at[0] & 0x10;
    if (writes && available < (length += count)) return 0;
    for (int i = 0; i < count; i++) {
        uint8_t byte = exchange(writes ? at[3 + i] : 0);
        if (at[0] & 0x20) answers[answered++] = byte;
    }
    return length;
}

int ftdi_write_data(void *context, const uint8_t *data, int size) {
    memcpy(requests + requested, data, size);
    requested += size;
    for (int n; requested && (n = carry_out(requests, requested));)
        memmove(requests, requests + n, requested -= n);
    return size;
}

int ftdi_read_data(void *context, uint8_t *data, int size) {
    size = size < answered ? size : answered;
    memcpy(data, answers, size);
    memmove(answers, answers + size, answered -= size);
    return size;
}

void *ftdi_new(void) {
    static int context[64];  // only its packet size is read, wherever that lies
    for (int i = 0; i < 64; i++) context[i] = 512;
    int file = open(getenv("FLASH"), O_RDWR);
    flash = mmap(NULL, FLASH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return context;
}

// Everything else that would reach USB, or wait.
#define GIVES(value, name) long name() { return value; }
GIVES(0, ftdi_set_interface) GIVES(0, ftdi_usb_open_desc_index) GIVES(0, ftdi_usb_open)
GIVES(0, ftdi_set_baudrate) GIVES(0, ftdi_set_bitmode) GIVES(0, ftdi_set_latency_timer)
GIVES(0, ftdi_usb_reset) GIVES(0, ftdi_tciflush) GIVES(0, ftdi_tcoflush) GIVES(0, ftdi_tcioflush)
GIVES(0, ftdi_read_data_set_chunksize) GIVES(0, ftdi_write_data_set_chunksize)
GIVES(0, ftdi_usb_close) GIVES(0, ftdi_free) GIVES(1, libusb_get_device)
GIVES(0, libusb_get_device_descriptor) GIVES(0, libusb_get_string_descriptor_ascii) GIVES(0, usleep)
