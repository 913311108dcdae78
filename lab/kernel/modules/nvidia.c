// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Stands in for NVIDIA's driver where the agent can tell the difference: /dev/nvidiaN and /dev/nvidiactl,
 * /proc/driver/nvidia/gpus, an unbind that waits for the GPU's users, a refusal to load with no GPU, and Xids.
 */
#include <linux/pci.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/version.h>

#include "stand_in.h"

#define NVIDIA_MAJOR 195
#define CONTROL_MINOR 255
#define MAX_GPUS 8

struct gpu {
	struct pci_dev *pci; /* NULL while the minor is free */
	struct proc_dir_entry *directory;
	int users;
	bool closed_to_users; /* by unbindLock, or by an unbind */
};

static struct gpu gpus[MAX_GPUS];
static DEFINE_MUTEX(gpus_lock);
static DECLARE_WAIT_QUEUE_HEAD(user_left);
static struct class *node_class;
static struct proc_dir_entry *driver_directory, *gpus_directory;

static char failing_address[16];
module_param_string(fail_probe, failing_address, sizeof(failing_address), 0644);
MODULE_PARM_DESC(fail_probe, "PCI address whose probe fails with EIO");

/* The driver prints with KERN_CONT, and names the process that was using the GPU. */
static int print_xid(const char *value, const struct kernel_param *unused)
{
	char slot[11];
	int xid, count = 1;

	if (sscanf(value, "%10s %d %d", slot, &xid, &count) < 2)
		return -EINVAL;
	while (count-- > 0)
		printk(KERN_CONT "NVRM: Xid (PCI:%s): %d, pid=%d, name=%s, printed by the stand-in\n", slot, xid,
		       current->pid, current->comm);
	return 0;
}
module_param_call(xid, print_xid, NULL, NULL, 0200);
MODULE_PARM_DESC(xid, "DOMAIN:BUS:SLOT XID [COUNT] to print in the kernel log");

int nvidia_register_client(struct miscdevice *node)
{
	return misc_register(node);
}
EXPORT_SYMBOL(nvidia_register_client);

static struct gpu *gpu_at(struct pci_dev *pci)
{
	struct gpu *gpu;

	for (gpu = gpus; pci && gpu < gpus + MAX_GPUS; gpu++)
		if (gpu->pci == pci)
			return gpu;
	return NULL;
}

int nvidia_use_gpu(struct pci_dev *pci)
{
	struct gpu *gpu;
	int result = -ENODEV;

	mutex_lock(&gpus_lock);
	gpu = gpu_at(pci);
	if (gpu && !gpu->closed_to_users) {
		gpu->users++;
		result = 0;
	}
	mutex_unlock(&gpus_lock);
	return result;
}
EXPORT_SYMBOL(nvidia_use_gpu);

void nvidia_leave_gpu(struct pci_dev *pci)
{
	mutex_lock(&gpus_lock);
	gpu_at(pci)->users--;
	mutex_unlock(&gpus_lock);
	wake_up_all(&user_left);
}
EXPORT_SYMBOL(nvidia_leave_gpu);

static int node_open(struct inode *inode, struct file *file)
{
	unsigned int minor = iminor(inode);

	if (minor == CONTROL_MINOR)
		return 0;
	file->private_data = minor < MAX_GPUS ? READ_ONCE(gpus[minor].pci) : NULL;
	return nvidia_use_gpu(file->private_data);
}

static int node_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		nvidia_leave_gpu(file->private_data);
	return 0;
}

/* The mapping has no pages. It only keeps the file open. */
static int node_mmap(struct file *file, struct vm_area_struct *area)
{
	return 0;
}

static const struct file_operations node_operations = {
	.owner = THIS_MODULE,
	.open = node_open,
	.release = node_release,
	.mmap = node_mmap,
};

static int information_show(struct seq_file *out, void *unused)
{
	struct gpu *gpu = out->private;

	seq_printf(out, "Model: \t\t Stand-in GPU\nBus Location: \t %s\nDevice Minor: \t %td\n", pci_name(gpu->pci),
		   gpu - gpus);
	return 0;
}

static ssize_t unbind_lock_read(struct file *file, char __user *text, size_t size, loff_t *position)
{
	struct gpu *gpu = pde_data(file_inode(file));

	return simple_read_from_buffer(text, size, position, gpu->closed_to_users && !gpu->users ? "1\n" : "0\n", 2);
}

/* A refused lock is no error: only the read-back tells. */
static ssize_t unbind_lock_write(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	struct gpu *gpu = pde_data(file_inode(file));
	bool wanted;

	if (kstrtobool_from_user(text, size, &wanted))
		return -EINVAL;
	mutex_lock(&gpus_lock);
	if (!gpu->users)
		gpu->closed_to_users = wanted;
	mutex_unlock(&gpus_lock);
	return size;
}

static const struct proc_ops unbind_lock_operations = {
	.proc_read = unbind_lock_read,
	.proc_write = unbind_lock_write,
	.proc_lseek = default_llseek,
};

static struct gpu *take_minor(struct pci_dev *pci)
{
	struct gpu *gpu = NULL;
	int minor;

	mutex_lock(&gpus_lock);
	for (minor = 0; minor < MAX_GPUS && !gpu; minor++) {
		if (!gpus[minor].pci) {
			gpu = &gpus[minor];
			*gpu = (struct gpu){ .pci = pci };
		}
	}
	mutex_unlock(&gpus_lock);
	return gpu;
}

static int gpu_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct gpu *gpu;
	int result;

	/* An override makes any device match. */
	if (!pci_match_id(to_pci_driver(pci->dev.driver)->id_table, pci))
		return -ENODEV;
	if (sysfs_streq(failing_address, pci_name(pci)))
		return -EIO;
	/* A virtual function gets no node. */
	if (pci->is_virtfn)
		return 0;
	result = pcim_enable_device(pci);
	if (result)
		return result;
	gpu = take_minor(pci);
	if (!gpu)
		return -ENOSPC;
	pci_set_drvdata(pci, gpu);
	gpu->directory = proc_mkdir(pci_name(pci), gpus_directory);
	proc_create_single_data("information", 0444, gpu->directory, information_show, gpu);
	proc_create_data("unbindLock", 0644, gpu->directory, &unbind_lock_operations, gpu);
	device_create(node_class, NULL, MKDEV(NVIDIA_MAJOR, gpu - gpus), NULL, "nvidia%td", gpu - gpus);
	return 0;
}

static void gpu_remove(struct pci_dev *pci)
{
	struct gpu *gpu = pci_get_drvdata(pci);

	if (pci->is_virtfn)
		return;
	mutex_lock(&gpus_lock);
	gpu->closed_to_users = true;
	mutex_unlock(&gpus_lock);
	wait_event(user_left, !READ_ONCE(gpu->users));

	device_destroy(node_class, MKDEV(NVIDIA_MAJOR, gpu - gpus));
	proc_remove(gpu->directory);
	mutex_lock(&gpus_lock);
	gpu->pci = NULL;
	mutex_unlock(&gpus_lock);
}

static const struct pci_device_id gpu_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID), .class = PCI_BASE_CLASS_DISPLAY << 16, .class_mask = 0xff0000 },
	{}
};
MODULE_DEVICE_TABLE(pci, gpu_ids);

static struct pci_driver gpu_driver = {
	.name = "nvidia",
	.id_table = gpu_ids,
	.probe = gpu_probe,
	.remove = gpu_remove,
};

static void remove_files(void)
{
	proc_remove(driver_directory);
	device_destroy(node_class, MKDEV(NVIDIA_MAJOR, CONTROL_MINOR));
	class_destroy(node_class);
	unregister_chrdev(NVIDIA_MAJOR, "nvidia");
}

static int __init nvidia_init(void)
{
	int result = register_chrdev(NVIDIA_MAJOR, "nvidia", &node_operations);

	if (result)
		return result;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
	node_class = class_create("nvidia");
#else
	node_class = class_create(THIS_MODULE, "nvidia");
#endif
	if (IS_ERR(node_class)) {
		unregister_chrdev(NVIDIA_MAJOR, "nvidia");
		return PTR_ERR(node_class);
	}
	device_create(node_class, NULL, MKDEV(NVIDIA_MAJOR, CONTROL_MINOR), NULL, "nvidiactl");
	driver_directory = proc_mkdir("driver/nvidia", NULL);
	gpus_directory = proc_mkdir("gpus", driver_directory);

	result = pci_register_driver(&gpu_driver);
	if (!result && !gpus[0].pci) {
		pci_unregister_driver(&gpu_driver);
		result = -ENODEV;
	}
	if (result)
		remove_files();
	return result;
}
module_init(nvidia_init);

static void __exit nvidia_exit(void)
{
	pci_unregister_driver(&gpu_driver);
	remove_files();
}
module_exit(nvidia_exit);

STAND_IN_MODULE("Stand-in for nvidia");
