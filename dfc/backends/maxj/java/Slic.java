package dfe;

import com.maxeler.maxcompiler.v2.managers.engine_interfaces.CPUTypes;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.EngineInterface;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.InterfaceParam;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The SLiC interface: the parameters through which the host sizes a run. */
final class Slic {
    final EngineInterface engineInterface = new EngineInterface();

    /** MaxCompiler's releases give this method's name different capitals, so it is looked up. */
    static void attach(Object manager, EngineInterface given) {
        List<Method> methods = new ArrayList<Method>(Arrays.asList(manager.getClass().getMethods()));
        for (Class<?> type = manager.getClass(); type != null; type = type.getSuperclass())
            methods.addAll(Arrays.asList(type.getDeclaredMethods()));
        for (Method method : methods) {
            if (!method.getName().equalsIgnoreCase("createSlicInterface")
                    || !Arrays.equals(method.getParameterTypes(), new Class<?>[] {EngineInterface.class}))
                continue;
            try {
                method.setAccessible(true);
                method.invoke(manager, given);
                return;
            } catch (ReflectiveOperationException error) {
                throw new RuntimeException(method.getName() + " failed", error);
            }
        }
        throw new RuntimeException("This MaxCompiler has no createSlicInterface(EngineInterface). "
            + "Call its method for that in the manager's main, in place of Slic.attach.");
    }

    /** Its run has at most ticks_NAME. padding_NAME more follow, for the streams to fill up. */
    void kernel(String name) {
        InterfaceParam ticks = param("ticks_" + name);
        engineInterface.setScalar(name, "dfc_ticks", ticks);
        engineInterface.setTicks(name, ticks.add(param("padding_" + name)));
    }

    /** It moves room_NAME tokens, a multiple of 16 bytes. The first given_NAME are real. */
    void fromHost(String name, String kernel, int tokenBytes) {
        hostStream(name, kernel, tokenBytes);
        engineInterface.setScalar(kernel, "dfc_given_" + name, param("given_" + name));
    }

    void toHost(String name, String kernel, int tokenBytes) {
        hostStream(name, kernel, tokenBytes);
    }

    /** It moves room_NAME tokens, in whole bursts, from the byte address_NAME on. */
    void lmem(String name, String kernel, int tokenBytes) {
        InterfaceParam room = param("room_" + name);
        engineInterface.setScalar(kernel, "dfc_room_" + name, room);
        engineInterface.setLMemLinear(name, param("address_" + name), room.mul(tokenBytes));
    }

    /** Its relays are kernels called relayName0, relayName1 and so on. */
    void link(String name, String source, String sink, String relayName, int relays) {
        InterfaceParam room = param("room_" + name);
        for (int i = 0; i < relays; i++)
            engineInterface.setTicks(relayName + i, room);
        engineInterface.setScalar(source, "dfc_room_" + name, room);
        engineInterface.setScalar(sink, "dfc_room_" + name, room);
        engineInterface.ignoreAutoLoopOffset(sink, "dfc_delay_" + name);
    }

    /** The host can ask for its length, and never sets it. */
    void autoloop(String name, String kernel) {
        engineInterface.getAutoLoopOffset(kernel, name);
        engineInterface.ignoreAutoLoopOffset(kernel, name);
    }

    private void hostStream(String name, String kernel, int tokenBytes) {
        InterfaceParam room = param("room_" + name);
        engineInterface.setScalar(kernel, "dfc_room_" + name, room);
        engineInterface.setStream(name, CPUTypes.UINT8, room.mul(tokenBytes));
    }

    private InterfaceParam param(String name) {
        return engineInterface.addParam(name, CPUTypes.INT64);
    }
}
