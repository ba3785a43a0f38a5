MEMORY {
    image : ORIGIN = 0x80000, LENGTH = 4M
}
