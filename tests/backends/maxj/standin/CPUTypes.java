package com.maxeler.maxcompiler.v2.managers.engine_interfaces;

public enum CPUTypes { UINT8, INT64 }
