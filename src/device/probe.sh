# Prints what a device is, in getprop's form. Shell built-ins where possible: the host runs it too.
# `find.rs` adds the line of `uname`.
say() { echo "[bench.$1]: [$2]"; }
# file KEY PATH: the file's first line.
file() { line=; [ -r "$2" ] && read -r line <"$2"; say "$1" "$line"; }
# any KEY PATH...: the first path that exists.
any() { key=$1; shift; for path; do [ -e "$path" ] && say "$key" "$path" && return; done; }

say user "${USER:-$LOGNAME}"
say home "$HOME"
[ -x /system/bin/getprop ] && /system/bin/getprop
any linker64 /system/bin/linker64
any android_tmp /data/local/tmp

if [ -x /usr/bin/sw_vers ]; then
  say system "macOS $(/usr/bin/sw_vers -productVersion) ($(/usr/bin/sw_vers -buildVersion))"
  say model "$(/usr/sbin/sysctl -n hw.model)"
  say cpu "$(/usr/sbin/sysctl -n machdep.cpu.brand_string)"
else
  [ -r /etc/os-release ] && { command . /etc/os-release; say system "$PRETTY_NAME"; }
  file product /sys/class/dmi/id/product_name
  file model /proc/device-tree/model
  [ -r /proc/device-tree/compatible ] && say chip "$(grep -aoE '[a-z0-9-]+,[a-z0-9-]+' /proc/device-tree/compatible | tail -n 1)"
  while IFS=: read -r key value; do
    case $key in 'model name'*) say cpu "$value"; break ;; '') break ;; esac
  done </proc/cpuinfo
fi

any npu /vendor/lib64/libcdsprpc.so /vendor/lib64/libedgetpu_litert.so /vendor/lib64/libenn_public_api_cpp.so /vendor/lib64/libneuron* \
  /system_ext/lib64/libneuron* /system/lib64/libneuron* /usr/lib/libcdsprpc.so /usr/lib/aarch64-linux-gnu/libcdsprpc.so /dev/accel/accel*
any opencl /vendor/lib64/libOpenCL*.so /odm/lib64/libOpenCL.so /system/vendor/lib64/libOpenCL.so /system/lib64/libOpenCL.so
any android_vulkan /vendor/lib64/hw/vulkan.*.so /odm/lib64/hw/vulkan.*.so /system/lib64/hw/vulkan.*.so /apex/*/lib64/hw/vulkan.*.so
file gpu_model /sys/class/kgsl/kgsl-3d0/gpu_model 2>/dev/null
any gpu_node /dev/dri/renderD* /dev/nvidiactl /dev/dxg /dev/mali* /dev/kgsl*
any vulkan_loader /usr/lib*/libvulkan.so.1 /usr/lib/*-linux-gnu/libvulkan.so.1 /usr/local/lib*/libvulkan.so.1
any vulkan_driver /etc/vulkan/icd.d/*.json /usr/share/vulkan/icd.d/*.json /usr/local/share/vulkan/icd.d/*.json \
  "$HOME"/.local/share/vulkan/icd.d/*.json
chosen=${VK_DRIVER_FILES:-$VK_ICD_FILENAMES}
say vulkan_chosen "$chosen"
IFS=:
any vulkan_chosen_driver $chosen
for folder in $LD_LIBRARY_PATH; do any vulkan_loader "$folder/libvulkan.so.1"; done
exit 0
